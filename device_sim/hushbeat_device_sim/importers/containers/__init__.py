"""Files and objects that hold tables with typed cells. Each module turns one kind into sheets."""
