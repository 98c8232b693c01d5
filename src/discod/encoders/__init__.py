"""Image-text models behind small protocols. Nothing here imports torch until something must be embedded."""
