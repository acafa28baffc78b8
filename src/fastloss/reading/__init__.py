Between = read = stream = None
