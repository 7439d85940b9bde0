"""Problems with kinks, and problems in integers, whose optima are known exactly."""
