"""Finding and decoding images, and reading tables, sets and labelled layouts."""
