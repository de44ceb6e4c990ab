site::greeting: hello_from_hiera
