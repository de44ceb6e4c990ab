variable "hosts" { type = set(string) }
variable "key" { default = "" }
variable "boot" { default = "true" }

resource "terraform_data" "web" {
  for_each = var.hosts
  input    = { address = each.key, key = var.key }
  provisioner "local-exec" { command = var.boot }
}

output "hosts" { value = var.hosts }
