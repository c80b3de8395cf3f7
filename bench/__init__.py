"""Times Tilewright and its peers in one run. `python -m bench --help` lists the options."""
