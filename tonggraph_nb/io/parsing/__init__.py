"""Tokens, XML trees and source locations, which the file formats share."""
