variable "run" { type = string }
variable "seconds" { type = string }
variable "witness" { type = string }

resource "terraform_data" "change" {
  input = var.run
  # Every apply replaces it, so a repeated apply would append a second line.
  triggers_replace = uuid()

  provisioner "local-exec" {
    command = "'${var.witness}/note' ${var.run} terraform localhost ${var.seconds}"
  }
}

output "run" { value = terraform_data.change.output }
