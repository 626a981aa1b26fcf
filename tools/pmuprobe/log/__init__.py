"""Reading logs: from a capture as it was saved to one typed Run."""
