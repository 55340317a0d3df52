"""Style sheets and client-side scripts of the dashboard."""
