"""The user's project: file discovery, import resolution, the module index and parsed programs."""
