"""Hardware or Linux? Sets what Linux found beside what the bare machine did."""
