"""What the papers do not have, and no chapter needs: other libraries' layouts, tighter bounds."""
