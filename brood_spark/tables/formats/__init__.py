"""Files as Arrow batches. Each format has one parser, which both back ends run."""
