"""What a design buys: S-box properties, diffusion, and differential and linear trails."""
