"""Reads data sets and annotation files as their owners keep them.

`data_set` takes these steps in turn:

    sorting, table_files    the files into an `inventory`
    catalogue, names        the photos, and the names that mean each
    pairs, outfits          which photos belong together
    labels                  each photo's joints and parsing file
    conventions             their frame and scheme, from a sample
    survey                  every photo and map, decoded once
    selection, splits       what is used, and in which split

Each adds what it has to say to the `problems`. `tables`, `keypoints` and `maps` read single files.
"""
