"""From a B-scan to its lines, and from the lines to a cup mask and rim widths."""
