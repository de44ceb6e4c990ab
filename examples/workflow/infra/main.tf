variable "hosts" {
  description = "Machines that the worker can reach over SSH."
  type        = list(string)
  default     = ["h1"]
}

# Stands in for the resources of a cloud.
resource "terraform_data" "machine" {
  for_each = toset(var.hosts)
  input    = each.key
}

output "hosts" {
  value = [for machine in terraform_data.machine : machine.output]
}
