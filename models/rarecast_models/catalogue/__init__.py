"""Method names and parameter schemas, as data. Nothing here imports training code."""
