from rarecast.cli import app

app()
