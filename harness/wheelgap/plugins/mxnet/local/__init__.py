"""The `local` route: the user's own wheel, built tree or libmxnet.so."""
