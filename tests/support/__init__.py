"""What the scenarios share: lessons, nodes in this process, and nodes in processes of their own."""
