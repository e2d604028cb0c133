"""Reading tables, fitting models to rare classes, and scoring them. No web, no database."""
