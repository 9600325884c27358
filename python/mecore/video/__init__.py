"""From a file to a prepared clip: reading, grey, the face, resizing, TIM and magnification."""
