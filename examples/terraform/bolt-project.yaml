name: terraform_example
