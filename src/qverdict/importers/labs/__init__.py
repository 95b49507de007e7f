"""Reads the data folders of QUAlibrate, Quantify, LabOne Q and Qibocal. None need be installed, and nothing is run."""
