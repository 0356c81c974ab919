"""Tables from files and from pandas: the one reader of data. `reading.py` is its front."""
