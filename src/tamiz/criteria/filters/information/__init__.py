"""mRMR and JMI, and the mutual information that they rest on."""
