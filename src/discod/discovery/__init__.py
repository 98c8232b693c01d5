"""Stage 1: from embeddings to words, and the evidence for them."""
