"""The `relink` route: the published MXNet, redirected to a chosen OpenCV and libjpeg."""
