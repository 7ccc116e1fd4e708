"""What every other part is made of: schemas, the columnar batch, where a record came from, and findings."""
