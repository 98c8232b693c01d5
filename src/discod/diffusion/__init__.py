"""Stage 2: concepts as token embeddings of a Stable Diffusion model."""
