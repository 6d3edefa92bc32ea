"""Our own eval files, and other tools'."""
