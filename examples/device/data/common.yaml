banner: A managed device
