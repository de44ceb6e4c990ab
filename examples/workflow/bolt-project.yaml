name: workflow
