# terraform_data stands in for real machines, so this needs no provider and no account.

variable "names" {
  type    = set(string)
  default = ["web1", "web2"]
}

variable "boot_seconds" {
  type    = number
  default = 3
}

resource "terraform_data" "web" {
  for_each = var.names
  input    = { name = each.key, role = "web" }

  provisioner "local-exec" {
    command = "sleep ${var.boot_seconds}"
  }
}

output "names" {
  value = [for web in terraform_data.web : web.output.name]
}

output "admin_password" {
  value     = "made-up"
  sensitive = true
}
