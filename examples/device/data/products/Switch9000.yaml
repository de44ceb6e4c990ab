banner: A managed switch
