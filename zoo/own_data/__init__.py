"""From a chemist's file to a trained model and its report."""
