resource "terraform_data" "item" {
  count = 50
  input = "item ${count.index}"
}
