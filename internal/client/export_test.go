package client

// The tests are outside the package, as the rig imports it.
var PlaceWithUpload = Order.placeWithUpload
