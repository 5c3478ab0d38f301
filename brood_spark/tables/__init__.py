"""What a table's columns mean, decided once over Arrow, and the back ends that read and write them."""
