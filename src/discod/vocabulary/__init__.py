"""The words and phrases that can be an answer, and their embeddings."""
