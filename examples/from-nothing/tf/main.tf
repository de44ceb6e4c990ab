# terraform_data stands in for real machines, so this needs no provider and no account.

variable "addresses" {
  type = list(string)
}

resource "terraform_data" "web" {
  count = length(var.addresses)
  input = { name = "web${count.index + 1}", address = var.addresses[count.index] }
}

output "site" {
  value = "example.com"
}
