"""Working out a training table: types, roles and leaks. All guessing happens here."""
