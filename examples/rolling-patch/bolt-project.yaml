name: patch
