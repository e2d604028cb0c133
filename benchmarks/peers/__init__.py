"""The servers and trainers that rarecast is measured against."""
