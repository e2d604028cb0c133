"""A folder for each method. `builders` lists them."""
