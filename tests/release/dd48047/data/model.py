def predict(images):
    return [1 - image[3:10, 3:10].mean() / 255 for image in images]
