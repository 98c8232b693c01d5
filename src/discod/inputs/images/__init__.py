"""Finding, decoding and measuring pictures, wherever they lie."""
