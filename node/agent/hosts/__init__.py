"""Setting up the programs that host coding agents. Start reading at `catalog`."""
