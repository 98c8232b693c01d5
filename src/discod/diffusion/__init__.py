"""Work with a Stable Diffusion model: stage 2, drawing, attention maps, editing and LoRA."""
