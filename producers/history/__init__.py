"""What a site has done over hours to days: by host, service, pair and name, in bounded memory."""
