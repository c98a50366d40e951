"""What runs and shows things: the command line, the asset graph, the page and the simulator."""
