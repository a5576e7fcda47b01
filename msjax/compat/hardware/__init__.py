"""`mindspore.hal`, `mindspore.runtime` and `mindspore.device_context`: devices, their memory, and their options."""
