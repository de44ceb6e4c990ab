# Not marked sensitive: Rivet keeps every variable private.
variable "token" {}

variable "seed" {
  sensitive = true
}

variable "size" {
  type    = number
  default = 1
}

resource "terraform_data" "use" {
  input = sha256(var.token)
}

output "digest" {
  value = terraform_data.use.output
}

output "password" {
  value     = upper(var.seed)
  sensitive = true
}
