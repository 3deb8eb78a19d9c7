"""Frames from devices, video files and folders."""
