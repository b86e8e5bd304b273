"""What the tabs are built from: the view, the pickers, and the parts that several tabs show."""
