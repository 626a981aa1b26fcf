"""What people read. Views build Sections of plain text; the terminal and the report draw them."""
